"""What converted code calls at run time. Generated code names these; your own should not."""

import builtins as builtins
from builtins import type as type

from autograph_passes._state.failures import Try as Try
from autograph_passes._state.optional import narrowed as narrowed
from autograph_passes._state.trace import open_regions as open_regions
from autograph_passes._state.trace import threads_with_placeholders
from autograph_passes.operators._arithmetic import BINARY as _BINARY
from autograph_passes.operators._arithmetic import SCALARS as _SCALARS
from autograph_passes.operators._arithmetic import negative_exponent as negative_exponent
from autograph_passes.operators._arithmetic import number as number
from autograph_passes.operators._builtins import without as without
from autograph_passes.operators._calls import callee as callee
from autograph_passes.operators._comprehensions import first as first
from autograph_passes.operators._comprehensions import keeps as keeps
from autograph_passes.operators._comprehensions import kept as kept
from autograph_passes.operators._comprehensions import mapped as mapped
from autograph_passes.operators._conditionals import branch as branch
from autograph_passes.operators._conditionals import failing as failing
from autograph_passes.operators._conditionals import holds as holds
from autograph_passes.operators._conditionals import plain as plain
from autograph_passes.operators._entry import function_body as function_body
from autograph_passes.operators._expressions import and_ as and_
from autograph_passes.operators._expressions import else_ as else_
from autograph_passes.operators._expressions import if_ as if_
from autograph_passes.operators._expressions import or_ as or_
from autograph_passes.operators._expressions import pick as pick
from autograph_passes.operators._for_loops import For as For
from autograph_passes.operators._identity import is_ as is_
from autograph_passes.operators._identity import is_not as is_not
from autograph_passes.operators._identity import matched as matched
from autograph_passes.operators._list_methods import unzipped as unzipped
from autograph_passes.operators._subscripts import contains as contains
from autograph_passes.operators._subscripts import fixed_length as fixed_length
from autograph_passes.operators._subscripts import item as item
from autograph_passes.operators._subscripts import key as key
from autograph_passes.operators._subscripts import subscripted as subscripted
from autograph_passes.operators._text import in_text as in_text
from autograph_passes.operators._text import printed as printed
from autograph_passes.operators._text import printed_with as printed_with
from autograph_passes.operators._values import not_ as not_
from autograph_passes.operators._while_loops import While as While
from autograph_passes.operators._while_loops import opaque as opaque

# For the fast paths.
scalars = _SCALARS
placeholders = threads_with_placeholders
# `add`, `iadd`, `lt` and the rest.
globals().update(_BINARY)
