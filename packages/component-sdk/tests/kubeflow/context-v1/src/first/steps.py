from component_sdk import dsl


@dsl.component(base_image="python:3.12", target_image="registry.example/first:1")
def where() -> str:
    return __name__
