"""The bearer token with which one Experiment's pods report, and read its uploads."""

import base64
import secrets

from pqdns.remote.resource import GROUP, KIND, VERSION
from pqdns_operator.api import Api, ApiError


def name_for(uid: str) -> str:
    return f"pqdns-token-{uid}"


async def ensure(api: Api, experiment: str, uid: str) -> str:
    """The same after a restart, since running pods hold it."""
    owner = {"apiVersion": f"{GROUP}/{VERSION}", "kind": KIND, "name": experiment, "uid": uid}
    secret = {
        "metadata": {"name": name_for(uid), "ownerReferences": [owner]},
        "stringData": {"token": secrets.token_urlsafe(32)},
    }
    try:
        await api.create("secrets", secret)
    except ApiError as error:
        if error.status != 409:
            raise
    return base64.b64decode((await api.get("secrets", name_for(uid)))["data"]["token"]).decode()
