from typing import Dict, List, NamedTuple

from component_sdk import dsl
from component_sdk.dsl import Dataset, Input, Output


@dsl.component
def word(text: str = "a") -> str:
    return text


@dsl.component
def number(n: int = 1, x: float = 0.5, flag: bool = True) -> int:
    return n


@dsl.component
def numbers(values: List[int] = []) -> List[int]:
    return values


@dsl.component
def anything(values: list = [], mapping: dict = {}) -> list:
    return values


@dsl.component
def make(out: Output[Dataset], source: Input[Dataset] = None):
    pass


@dsl.component
def join(parts: Input[List[Dataset]]):
    pass


@dsl.component
def report(status: dsl.PipelineTaskFinalStatus, text: str = ""):
    pass


@dsl.pipeline
def comparisons(s: str, i: int, f: float, b: bool):
    n = number().output
    for condition in (
        *(s == "a", s != "it's", s == "a\\b\n", s == "é", s < word().output, s == 3),
        *(i == 1, i < n, i <= -2, i >= 0.5, 3 > i, f > 1, f != 1e-7, f < i),  # noqa: SIM300
        *(b == True, b != False),  # noqa: E712
    ):
        with dsl.If(condition):
            word()


@dsl.pipeline
def branches(limit: int) -> str:
    n, data = number(), make()
    with dsl.If(n.output > limit, name="large"):
        first, first_data = word(text="large"), make(source=data.output)
        with dsl.Condition(first.output == "x"):
            word(text=first.output)
    with dsl.Elif(n.output == 0):
        second, second_data = word(text="zero"), make()
    with dsl.Elif(limit < 0):
        third, third_data = word(text="negative"), make()
    with dsl.Else(name="small"):
        last, last_data = word(text="small"), make()
    chosen = dsl.OneOf(first.output, second.output, third.output, last.output)
    make(
        source=dsl.OneOf(first_data.output, second_data.output, third_data.output, last_data.output)
    )
    with dsl.If(chosen == "zero"):
        word(text=chosen)
    return chosen


@dsl.pipeline
def returns_an_artifact_of_a_branch(flag: bool) -> Dataset:
    with dsl.If(flag == True):  # noqa: E712
        first = make()
    with dsl.Else():
        second = make()
    return dsl.OneOf(first.output, second.output)


@dsl.pipeline
def elif_without_else(n: int):
    before = word()
    with dsl.If(n == 1):
        word()
    with dsl.Elif(n == 2):
        word()
    word(text=before.output)


@dsl.pipeline
def tasks_between_branches(n: int):
    with dsl.If(n == 1):
        word()
    first = number()
    with dsl.Elif(first.output == 2):
        word()
    second = number()
    with dsl.Elif(second.output == 3):
        word()
    third = word()
    with dsl.Else():
        word(text=third.output)
    number(n=first.output)


@dsl.pipeline
def loops(
    untyped: list,
    typed: List[float],
    records: List[Dict[str, int]],
    nested: List[Dict[str, List[str]]],
):
    first = word()
    with dsl.ParallelFor([1, 2, 3], parallelism=2, name="constants") as n:
        number(n=n)
        word(text=f"{n} and {first.output}")
        with dsl.If(n > 1):
            number(n=n).after(first)
    with dsl.ParallelFor([{"b": "x", "a": "y"}, {"b": "z", "a": "w"}]) as record:
        word(text=record.a)
        anything(mapping=record)
        with dsl.If(record.b == "x"):
            word()
    with dsl.ParallelFor(untyped) as item:
        word(text=item.name_of)
        number(n=item)
        with dsl.If(item == 1):
            word()
        with dsl.If(item.kind == "a"):
            word(text=item.kind)
        with dsl.ParallelFor(item.children) as child:
            word(text=child)
    with dsl.ParallelFor(typed) as x, dsl.ParallelFor(numbers().output) as n:
        number(n=n, x=x)
    with dsl.ParallelFor(records) as record, dsl.If(record.size > 2):
        number(n=record.size)
    with dsl.ParallelFor(nested) as record, dsl.ParallelFor(record.words) as text:
        word(text=text)
    with dsl.ParallelFor([{"sizes": [1]}]) as record, dsl.ParallelFor(record.sizes) as size:
        number(n=size)
    with dsl.ParallelFor([{"a": "", "b": [1]}]) as record, dsl.ParallelFor(record.b) as size:
        number(n=size)
    with dsl.ParallelFor(numbers().output):
        last = word()
    word().after(last)


@dsl.pipeline
def collects(data: List[Dataset]) -> NamedTuple("Outputs", all=List[int], parts=List[Dataset]):
    with dsl.ParallelFor([1, 2]) as outer:
        with dsl.ParallelFor([3, 4]) as inner, dsl.If(inner > outer):
            deep = number(n=inner)
        numbers(values=dsl.Collected(deep.output))
    with dsl.ParallelFor(data) as one:
        part = make(source=one)
    join(parts=dsl.Collected(part.output))
    anything(values=dsl.Collected(deep.output))
    with dsl.If(word().output == "a"):
        anything(values=dsl.Collected(deep.output))
    outputs = NamedTuple("Outputs", all=List[int], parts=List[Dataset])
    return outputs(dsl.Collected(deep.output), dsl.Collected(part.output))


@dsl.pipeline
def exit_handlers(text: str):
    with dsl.ExitHandler(report(text=text), name="guarded") as handler:
        first = word(text=text)
        with dsl.ParallelFor(["a"]) as item:
            word(text=item).after(first)
    with dsl.ExitHandler(exit_task=word(text=f"{text}!")):
        number()
    word().after(handler)


@dsl.pipeline
def failures():
    first = word()
    word(text=first.output).ignore_upstream_failure()
    report(text="").after(first).ignore_upstream_failure()


@dsl.pipeline
def strings(text: str, n: int):
    first = number(n=n)
    word(text=f"{text}-{n}-{first.output}-{text}")
    word(text=dsl.PIPELINE_JOB_NAME_PLACEHOLDER)
    word(text="in " + dsl.PIPELINE_ROOT_PLACEHOLDER)
    anything(values=[text, 1, [f"{n}"]], mapping={"a": first.output, "b": {"c": "{}".format(text)}})  # noqa: UP032
    with dsl.If(n > 0):
        word(text=f"{text}/{first.output}")


@dsl.pipeline
def imports(uri: str, n: int):
    make(source=dsl.importer("gs://bucket/data", Dataset).output)
    dsl.importer(uri, dsl.Model, reimport=True, metadata={"a": 1, "b": [n, f"{uri}!", n], uri: "c"})
    with dsl.ParallelFor(["gs://a", "gs://b"]) as item:
        make(source=dsl.importer(artifact_uri=item, artifact_class=Dataset).output)
    dsl.importer(word().output, dsl.Artifact).set_display_name("Import").set_caching_options(False)
