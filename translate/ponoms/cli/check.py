import logging
import tempfile
import traceback
from pathlib import Path

from ponoms.basics.errors import PonomsError, as_flag


def check(*, device: str = "auto") -> None:
    """Try training and translating on this machine, and print what a bug report needs.

    Parameters
    ----------
    device
        auto, cpu, mps, cuda or cuda:N.
    """
    from ponoms.checkup.machine import versions

    for subject, text in versions().items():
        _say(subject, text)

    from ponoms.checkup.trials import Trials

    logging.getLogger("ponoms").setLevel(logging.ERROR)  # the findings say it all
    failed = []
    with tempfile.TemporaryDirectory() as scratch:
        trials = Trials(device, Path(scratch))
        for trial in (trials.device, trials.downloads, trials.accelerations, trials.twin_run):
            try:
                for finding in trial():
                    _say(
                        finding.subject,
                        f"FAILED: {finding.text}" if finding.failed else finding.text,
                    )
                    failed += [finding.subject] if finding.failed else []
            except Exception as error:  # whatever it is, the report must hold it
                failed.append(trial.__name__.replace("_", " ").capitalize())
                cause = (
                    error.worded(as_flag)
                    if isinstance(error, PonomsError)
                    else traceback.format_exc()
                )
                _say(failed[-1], f"FAILED: {cause}")
                if trial == trials.device:
                    break
    if failed:
        raise PonomsError(f"Failed: {', '.join(failed)}. Put all of the above in a bug report.")
    print("All is well.")


def _say(subject: str, text: str) -> None:
    print(f"{subject + ':':<21}{text}", flush=True)
