from component_sdk import components, dsl, kubernetes

legacy = components.load_component_from_text("""
name: Legacy Step
description: Written by hand.
inputs:
- {name: Some Text, type: String}
- {name: count, type: Integer, default: '3'}
- {name: rate, type: Float, default: '0.5', description: Dropped.}
- {name: flag, type: Boolean, default: 'False'}
- {name: items, type: JsonArray, default: '[1, "a"]'}
- {name: typed, type: 'typing.Dict[str, int]', optional: true}
- {name: Data, type: Dataset, optional: true}
- {name: other, type: CSV, optional: true}
- {name: untyped, optional: true}
- {name: vertex, type: google.VertexModel, optional: true}
outputs:
- {name: Size, type: Integer}
- {name: model, type: Model}
- {name: rest}
implementation:
  container:
    image: alpine
    env: {MODE: fast}
    command: [sh, -c, {inputValue: Some Text}, {executorInput: null}]
    args:
    - {inputPath: Data}
    - {inputUri: other}
    - {outputPath: Size}
    - {outputPath: model}
    - {outputUri: rest}
    - concat: [a, {inputValue: count}]
    - if: {cond: {isPresent: typed}, then: [--typed, {inputValue: typed}], else: [--untyped]}
""")


@dsl.component
def double(n: int) -> int:
    """Doubles.

    Args:
        n: A number.
    """
    return 2 * n


@dsl.component
def alone(n: int) -> int:
    """Is used by no pipeline here.

    Args:
        n: A number.
    """
    return n


@dsl.pipeline
def inner(n: int = 1) -> int:
    """The inner one.

    Args:
        n: A number.
    """
    with dsl.ParallelFor([1, 2]) as item:
        kubernetes.set_timeout(double(n=item), 7)
    return double(n=n).output


@dsl.pipeline
def tidy(status: dsl.PipelineTaskFinalStatus):
    legacy(some_text="done")


@dsl.pipeline
def middle(n: int) -> int:
    return inner(n=legacy(some_text="a", count=n).outputs["size"]).set_retry(2).output


@dsl.pipeline
def outer() -> int:
    first = middle(n=1).set_display_name("First").set_caching_options(False)
    with dsl.ExitHandler(tidy()):
        legacy(some_text=f"{first.output}")
    return first.output
