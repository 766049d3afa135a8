"""Run a loop's first iteration as plain Python, and take it back if the loop proves traced.

Only that iteration shows whether a `break` or the next test is traced. Kept, it would put the
body into the graph twice.
"""

from autograph_passes._state.merging import Outcome
from autograph_passes._state.provenance import innermost_facts, known_facts
from autograph_passes._state.snapshot import Changes
from autograph_passes._state.trace import THREAD, Site
from autograph_passes._state.uncarried import global_generators
from autograph_passes._state.variables import Variables
from autograph_passes.backends import Backend, Checkpoint
from autograph_passes.backends._registry import tracing_backend
from autograph_passes.operators._attempts import Steps
from autograph_passes.operators._rolling import Rolling


class FirstIteration:
    """Begins as it is made. Dropping it keeps the iteration."""

    def __init__(
        self, site: Site, backend: Backend, checkpoint: Checkpoint, variables: Variables
    ) -> None:
        self._site, self._backend, self._checkpoint = site, backend, checkpoint
        self._variables = variables
        self._snapshot = variables.snapshot(site.frame)
        self._snapshot.watch(global_generators())
        self._facts = innermost_facts()
        self._before = dict(self._facts), len(THREAD.final_checks)

    @classmethod
    def begin(cls, site: Site, variables: Variables) -> "FirstIteration | None":
        """None if the back end cannot take operations back."""
        # Until it is taken back, so that a plain loop pays for a snapshot only once.
        THREAD.plain_loops.add(site.key)
        backend = tracing_backend() if THREAD.entries else None
        checkpoint = backend and backend.checkpoint()
        return cls(site, backend, checkpoint, variables) if backend and checkpoint else None

    def reaches(self, value: object) -> bool:
        """Whether the body could get at this object."""
        return value in self._snapshot

    def take_back(self, trips: object) -> Rolling | None:
        """Undo the iteration, and return an attempt to stage the whole loop. None keeps it."""
        if self._snapshot.has_uncarried_writes():
            return None
        facts = known_facts()
        self._checkpoint.stop()
        changes, _ = self._snapshot.roll_back()
        if self._checkpoint.can_be_undone() and not self._flips_a_flag(changes):
            rolling = Rolling(
                self._site, self._backend, self._variables, trips, snapshot=self._snapshot
            )
            if rolling.learn_from(Outcome(changes, self._checkpoint, facts)):
                self._facts.clear()
                self._facts.update(self._before[0])
                del THREAD.final_checks[self._before[1] :]
                THREAD.plain_loops.discard(self._site.key)
                return rolling
        self._snapshot.apply(changes)
        self._checkpoint.keep()
        return None

    def staging(self, steps: Steps) -> Steps:
        """Run the steps that replace the iteration, and only then discard its operations."""
        try:
            yield from steps
        finally:
            self._checkpoint.discard()

    def _flips_a_flag(self, changes: Changes) -> bool:
        """A plain `first = False` marks an iteration that differs from the others."""
        return any(
            type(old) is type(new := after.get(key)) is bool and old != new
            for identity, after in changes.items()
            for key, old in self._snapshot.original(identity).items()
        )
