"""The build hook that puts the Rust programs, the dashboard and the scenarios in the package."""

import os
import shutil
import subprocess
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

ARTIFACTS = (
    "pqdns-link",
    "pqdns-load",
    "pqdns-sidecar",
    "pqdns-signer",
    "pqdns-traffic",
    "libpqdns_full_answers.so",
    "libpqdns_shim.so",
)
#: The crates that `make demo` leaves out.
NOT_IN_THE_DEMO = ("pqdns-traffic", "pqdns-fuzz")


class NativeBuild(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        root = Path(self.root)
        left_out = NOT_IN_THE_DEMO if os.environ.get("PQDNS_DEMO_ONLY") else ()
        built = _cargo_build(root, left_out)
        files = [built / name for name in ARTIFACTS if name not in left_out]
        files.append(root / "crates/algorithms/algorithms.toml")
        folders = {"scenarios": root / "scenarios", "dashboard": root / "dashboard/dist"}
        if version == "editable":
            _install_in_place(files, root / "testbed/pqdns/_native", folders)
            return
        build_data["pure_python"] = False
        build_data["tag"] = "py3-none-" + sysconfig.get_platform().replace("-", "_")
        _build_dashboard(root / "dashboard")
        for name, source in ({file.name: file for file in files} | folders).items():
            build_data["force_include"][str(source)] = f"pqdns/_native/{name}"


def _cargo_build(root: Path, left_out: tuple[str, ...]) -> Path:
    target = root / os.environ.get("CARGO_TARGET_DIR", "target")
    crates = ["--workspace", *(f"--exclude={name}" for name in left_out)]
    try:
        subprocess.run(
            ["cargo", "build", "--release", "--locked", *crates, "--target-dir", target],
            cwd=root,
            check=True,
        )
    except (OSError, subprocess.CalledProcessError) as error:
        lines = (root / "ci/packages/build.txt").read_text().splitlines()
        raise SystemExit(
            f"pqdns could not build its Rust programs: {error}\n"
            "They need Rust 1.95 or later (rustup, or Debian's cargo-web) and:\n"
            f"    sudo apt-get install {' '.join(lines)}"
        ) from error
    return target / "release"


def _build_dashboard(source: Path) -> None:
    """In a copy, since `npm ci` would replace a checkout's linters and test tools."""
    with tempfile.TemporaryDirectory() as copy:
        unwanted = shutil.ignore_patterns("node_modules", "dist", "test-results")
        shutil.copytree(source, copy, ignore=unwanted, dirs_exist_ok=True)
        build = ["run", "build", "--", "--emptyOutDir", "--outDir", str(source / "dist")]
        try:
            for arguments in (["ci", "--omit=dev"], build):
                subprocess.run(["npm", *arguments], cwd=copy, check=True)
        except (OSError, subprocess.CalledProcessError) as error:
            raise SystemExit(
                f"pqdns could not build its dashboard: {error}\n"
                "It needs Node.js 18.19 or later:\n"
                "    sudo apt-get install nodejs npm"
            ) from error


def _install_in_place(files: list[Path], folder: Path, links: dict[str, Path]) -> None:
    """The dashboard is linked, not built: `make dashboard` builds it."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    for file in files:
        shutil.copy2(file, folder)
    for name, target in links.items():
        (folder / name).symlink_to(os.path.relpath(target, folder))
