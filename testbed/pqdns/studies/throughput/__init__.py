"""`pqdns throughput`: how many queries a second each server and resolver answers."""

from pqdns.studies.throughput.options import Options
from pqdns.studies.throughput.study import Throughput, measure
from pqdns.studies.throughput.views import view

__all__ = ["Options", "Throughput", "measure", "view"]
