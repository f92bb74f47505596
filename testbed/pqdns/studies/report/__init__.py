"""`pqdns report`: for one operator's zone and traffic, which algorithm and transport to deploy."""

from pqdns.studies.report.options import Options
from pqdns.studies.report.results import Report, ranked, stored
from pqdns.studies.report.study import measure
from pqdns.studies.report.views import view

__all__ = ["Options", "Report", "measure", "ranked", "stored", "view"]
