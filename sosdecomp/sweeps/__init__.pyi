from .rates import RecoveryRate as RecoveryRate
from .rates import recovery_rate as recovery_rate
from .runner import grid as grid
from .runner import run as run
