"""The platform chart's pod and its Experiments, reached with kubectl and the current context."""

import json
import shutil
import subprocess
from collections.abc import Generator
from contextlib import closing
from pathlib import Path
from typing import IO, Any

from pqdns.errors import Failure, InputError
from pqdns.remote.resource import GROUP, PLATFORM, PLURAL, VERSION, ExperimentStatus
from pqdns.scenario.keys import Document

RESOURCE = f"{PLURAL}.{GROUP}"
CANCEL_SECONDS = 180
_BRIEF = "--request-timeout=30s"


class Platform:
    def __init__(self, namespace: str | None) -> None:
        kubectl = shutil.which("kubectl")
        if kubectl is None:
            raise Failure(
                "kubectl is not installed; run: sudo apt-get install kubernetes-client "
                "(or see https://kubernetes.io/docs/tasks/tools/)"
            )
        where = [f"--namespace={namespace}"] if namespace else []
        self._kubectl = [kubectl, *where]
        found = self._get("deployment", PLATFORM)
        if found is None:
            raise Failure(
                f"the platform chart is not installed in {namespace or 'the current namespace'}; "
                "give its namespace with --namespace, or run, in a checkout of pqdns: "
                + " ".join(["helm install pqdns charts/platform --wait", *where])
            )
        self.namespace: str = found["metadata"]["namespace"]
        if not found.get("status", {}).get("readyReplicas"):
            raise Failure(
                f"the platform's pod is not ready; run: kubectl describe pod "
                f"--namespace={self.namespace} --selector=app.kubernetes.io/name={PLATFORM}"
            )

    def _call(self, *arguments: str, **streams: Any) -> bytes:
        streams = {"stdout": subprocess.PIPE} | streams
        done = subprocess.run([*self._kubectl, *arguments], stderr=subprocess.PIPE, **streams)
        if done.returncode == 0:
            return bytes(done.stdout or b"")
        lines = done.stderr.decode(errors="replace").strip().splitlines() or ["it failed"]
        if arguments[0] == "exec" and done.returncode == 2 and lines[0].startswith("pqdns: "):
            raise InputError(lines[0].removeprefix("pqdns: "))
        if " is invalid: " in lines[0]:
            raise InputError("\n".join(lines))
        said = [line for line in lines if not line.startswith("command terminated")] or lines
        raise Failure(f"kubectl {arguments[0]}: {said[-1]}")

    def _get(self, kind: str, name: str) -> Document | None:
        text = self._call("get", kind, name, "--ignore-not-found", "--output=json", _BRIEF)
        return json.loads(text) if text.strip() else None

    def _in_pod(self, *command: str, **streams: Any) -> None:
        stdin = ["--stdin"] if "stdin" in streams else []
        target = (f"deployment/{PLATFORM}", "--container=operator")
        self._call("exec", *stdin, *target, "--", *command, **streams)

    def upload(self, file: Path, store_id: str) -> None:
        with file.open("rb") as stream:
            self._in_pod("python", "-m", "pqdns_operator", "keep", store_id, stdin=stream)

    def download(self, run: str, packed: IO[bytes]) -> None:
        self._in_pod("python", "-m", "pqdns_operator", "pack", run, stdout=packed)

    def create(self, experiment: Document) -> None:
        self._call("create", "--filename=-", _BRIEF, input=json.dumps(experiment).encode())

    def status(self, name: str) -> ExperimentStatus | None:
        found = self._get(RESOURCE, name)
        return None if found is None else ExperimentStatus.model_validate(found.get("status", {}))

    def statuses(self, name: str) -> Generator[ExperimentStatus, None, None]:
        """Each change, until the Experiment is gone."""
        while (status := self.status(name)) is not None:
            yield status
            with closing(self._watch(name)) as changes:
                yield from changes

    def _watch(self, name: str) -> Generator[ExperimentStatus, None, None]:
        # One long request: starting kubectl every second would disturb a cluster on this machine.
        path = f"/apis/{GROUP}/{VERSION}/namespaces/{self.namespace}/{PLURAL}"
        query = f"watch=1&timeoutSeconds=300&fieldSelector=metadata.name={name}"
        argv = [*self._kubectl, "get", "--raw", f"{path}?{query}"]
        with subprocess.Popen(argv, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as kubectl:
            try:
                heard = False
                for line in kubectl.stdout or ():
                    event, heard = json.loads(line) if line.endswith(b"\n") else {}, True
                    if event.get("type") not in ("ADDED", "MODIFIED"):
                        return
                    yield ExperimentStatus.model_validate(event["object"].get("status", {}))
                said = kubectl.communicate()[1].decode(errors="replace").strip()
                if kubectl.returncode and not heard:
                    raise Failure(f"kubectl get --watch: {said}")
            finally:
                kubectl.kill()

    def delete(self, name: str) -> None:
        """Returns when the operator has removed the releases and closed the run."""
        self._call("delete", RESOURCE, name, "--ignore-not-found", f"--timeout={CANCEL_SECONDS}s")
