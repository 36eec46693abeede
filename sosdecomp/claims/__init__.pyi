from .catalogue import check as check
from .catalogue import check_all as check_all
from .catalogue import describe as describe
from .catalogue import ids as ids
from .comparisons import Comparison as Comparison
from .framework import Claim as Claim
from .framework import Result as Result
