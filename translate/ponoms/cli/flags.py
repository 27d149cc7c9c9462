"""Flag types that several commands share."""

from typing import Annotated

from cyclopts import Parameter, validators

from ponoms.settings.metrics import WeightFiles

Side = Annotated[int | None, Parameter(validator=validators.Number(gt=0))]
WeightFlags = Annotated[WeightFiles | None, Parameter(name="*")]
