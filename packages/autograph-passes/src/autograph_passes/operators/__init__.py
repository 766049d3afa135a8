"""What converted code calls at run time. Generated code names these; your own should not."""

from autograph_passes.operators._builtins import without as without
from autograph_passes.operators._calls import callee as callee
from autograph_passes.operators._conditionals import If as If
from autograph_passes.operators._conditionals import and_ as and_
from autograph_passes.operators._conditionals import else_ as else_
from autograph_passes.operators._conditionals import holds as holds
from autograph_passes.operators._conditionals import if_ as if_
from autograph_passes.operators._conditionals import or_ as or_
from autograph_passes.operators._conditionals import pick as pick
from autograph_passes.operators._conditionals import plain as plain
from autograph_passes.operators._for_loops import For as For
from autograph_passes.operators._numbers import contains as contains
from autograph_passes.operators._numbers import identified as identified
from autograph_passes.operators._numbers import matched as matched
from autograph_passes.operators._numbers import negative_exponent as negative_exponent
from autograph_passes.operators._regions import Boundary as Boundary
from autograph_passes.operators._text import in_text as in_text
from autograph_passes.operators._text import printed as printed
from autograph_passes.operators._values import not_ as not_
from autograph_passes.operators._while_loops import While as While
