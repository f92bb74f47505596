"""Stage 4: removes what an Experiment made in the cluster, and closes its run."""

from contextlib import suppress

from pqdns.errors import Failure, InputError
from pqdns.runs.records import State, Trial
from pqdns.text import counted
from pqdns_operator import token_secret
from pqdns_operator.results import Results, folder_of
from pqdns_operator.rounds import Platform
from pqdns_operator.status import Reporter


async def clean_up(platform: Platform, uid: str) -> None:
    await platform.helm.remove(list(await platform.helm.installed(uid)))
    await platform.api.delete("secrets", token_secret.name_for(uid))
    platform.turns.vacate(uid)


def close_run(platform: Platform, run_id: str | None, state: State, reason: str) -> None:
    """A run that has ended stays as it is. One that is gone or damaged must not block deletion."""
    if run_id is not None:
        with suppress(InputError, Failure, OSError):
            config = platform.config
            results = Results(folder_of(config.runs, run_id), config.drafts)
            if results.writer.manifest.state == "running":
                results.writer.end(state, reason)


async def report_done(reporter: Reporter, trials: list[Trial]) -> None:
    bad = [trial for trial in trials if trial.status in ("invalid", "error")]
    reason, message = "Measured", f"{counted(len(trials), 'round')}, none invalid or in error"
    if bad:
        reason = "BadRounds"
        message = (
            f"{len(bad)} of {counted(len(trials), 'round')} invalid or in error; "
            f"{bad[0].cell}, round {bad[0].round}: {bad[0].reason}"
        )
    reporter.condition("Sound", not bad, reason, message)
    await reporter.ended("Done", reason, message)
