"""`pqdns sizes`: how large a zone's answers are under each algorithm.

1. The whole zone is signed with ECDSA P-256, and knotd is asked every question over TCP.
2. The names that the shapes and the worst case draw on make an excerpt, with the neighbours that
   give the same NSEC and NSEC3 proofs.
3. The excerpt is signed in each way with real keys, and knotd's replies are the tables.
4. The shares are sums: each answer of step 1, with the other algorithm's lengths in place of
   ECDSA's. They must agree with every reply of step 3.

A sample of 5,000 RRsets or 20,000 questions is good to about 1.4 or 0.7 percentage points. A
plug-in may make shorter signatures than it declares, so its shares are upper bounds. Children's DS
records stay as the file has them, and EDNS options other than a cookie are not counted. A name of
128 bytes is half of the longest possible; the longest of 10,280 queries at a root server had 110.
"""

from pqdns.studies.sizes.options import Options
from pqdns.studies.sizes.results import Sizes
from pqdns.studies.sizes.study import measure
from pqdns.studies.sizes.views import view

__all__ = ["Options", "Sizes", "measure", "view"]
