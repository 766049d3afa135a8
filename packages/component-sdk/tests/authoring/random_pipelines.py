"""The source of a random pipeline, out of the control flow that kfp compiles rightly."""

_HEAD = """
from typing import List
from component_sdk import dsl

@dsl.component
def add(a: int = 0, b: int = 0, note: str = "") -> int:
    return a + b

@dsl.component
def spread(values: List[int]) -> List[int]:
    return values

@dsl.pipeline
def pipeline(first: int, second: int, sizes: List[int]):
"""


def random_pipeline(random):
    lines = []

    def block(depth, numbers, lists, tasks):
        """Write some statements, and give the last task."""
        numbers, lists, tasks = list(numbers), list(lists), list(tasks)

        def write(text):
            lines.append("    " * depth + text)

        def inside(heading, *items, without=None):
            write(f"with dsl.{heading}:")
            return block(depth + 1, [*numbers, *items], [v for v in lists if v != without], tasks)

        def condition():
            return (
                f"{random.choice(numbers)} {random.choice(['<', '==', '>='])} {random.randrange(9)}"
            )

        for _ in range(random.randrange(3) if depth < 4 else 0):
            name, kind = f"v{len(lines)}", random.choice(["if", "else", "loop", "loop"])
            if kind == "if":
                inside(f"If({condition()})")
            elif kind == "else":
                headings = [f"If({condition()})", *[f"Elif({condition()})"] * random.randrange(2)]
                outputs = [f"{inside(heading)}.output" for heading in (*headings, "Else()")]
                write(f"{name} = add(a=dsl.OneOf({', '.join(outputs)}))")
                numbers.append(f"{name}.output")
            else:
                items = random.choice([*lists, "[1, 2]"])
                last = inside(f"ParallelFor({items}) as {name}", name, without=items)
                write(f"all_{name} = spread(values=dsl.Collected({last}.output))")
                lists.append(f"all_{name}.output")
                tasks.append(f"all_{name}")
        name = f"v{len(lines)}"
        # kfp loses a loop's list unless a task uses the item.
        items = [number for number in numbers if number[0] == "v" and "." not in number]
        for item in items:
            write(f"add(a={item})")
        mentioned = random.choice([number for number in numbers if number not in items])
        call = f"add(a={random.choice(numbers)}, b={random.choice([*numbers, 3])}, "
        call += f"note=f'{{{mentioned}}}!')"
        write(f"{name} = {call}" + (f".after({random.choice(tasks)})" if tasks else ""))
        return name

    block(1, ["first", "second"], ["sizes"], [])
    return _HEAD + "\n".join(lines) + "\n"
