"""What an operator will accept. Changing these needs no new measurement."""

from typing import Annotated

from pydantic import Field

from pqdns.plan.paths import REFUSES_TCP
from pqdns.scenario.base import NUMBER, Section, one_of

#: Weakest first, and readiest first.
PROTECTIONS = ("none", "keys", "all")
MATURITIES = ("today", "draft", "research")

Amount = Annotated[float, Field(ge=0, le=1e9), NUMBER]
Percent = Annotated[float, Field(ge=0, le=100), NUMBER]


class ReportLimits(Section):
    added_ms: Amount = Field(default=100, title="Added wait, ms")
    """The most that 95% of look-ups may wait longer than today."""
    failed_percent: Percent = Field(default=1, title="Failed look-ups, %")
    """The most that may fail, beyond those that fail today."""
    signing_seconds: Amount = Field(default=3600, title="Signing time, s")
    """The longest that signing the whole zone may take on one core."""
    zone_mb: Amount = Field(default=4000, title="Zone size, MB")
    """The largest that the signed zone file may be."""
    server_cores: Amount = Field(default=8, title="Server cores")
    """The most that answering may take at your query rate, over all your servers."""
    protection: Annotated[str, one_of("protection", PROTECTIONS)] = Field(
        default="all", title="Protection"
    )
    """What must hold against a quantum computer: nothing, the zone's keys, or all its data."""
    deployable: Annotated[str, one_of("maturity", MATURITIES)] = Field(
        default="research", title="Least mature"
    )
    """Only what can be deployed today, drafts too, or research too."""
    firewalled_percent: Percent = Field(default=100 * REFUSES_TCP, title="Resolvers without TCP, %")
    """An assumption: the look-ups from resolvers whose firewall passes only plain UDP."""
