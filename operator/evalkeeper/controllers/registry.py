"""Lists every controller that the operator runs."""

from evalkeeper.controllers import evalconfig, evalplatform, metricconfig
from evalkeeper.controllers.entries import reconciler as entries
from evalkeeper.controllers.evalgate import reconciler as evalgate
from evalkeeper.controllers.evalrun import reconciler as evalrun

CONTROLLERS = (
    evalplatform.CONTROLLER,
    entries.DATASET_CONTROLLER,
    entries.CONNECTION_CONTROLLER,
    evalconfig.CONTROLLER,
    metricconfig.CONTROLLER,
    evalrun.CONTROLLER,
    evalgate.CONTROLLER,
)
