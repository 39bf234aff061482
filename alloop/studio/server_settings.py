"""Django settings for the local server. They run in its environment, and are never imported by alloop.

They block the two outgoing connections that Label Studio has no setting for.
"""

import gc
from collections.abc import Callable
from typing import Any

# Label Studio's settings only work in this order.
from core.settings.base import *  # noqa: F403
from django.http import HttpResponseNotFound
from label_studio.core.settings.label_studio import *  # noqa: F403
from label_studio.core.settings.label_studio import BASE_DATA_DIR, DATABASES, MIDDLEWARE, RQ_QUEUES


def without_tips(respond: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Refuse the page's request for tips, which the server would fetch from GitHub."""
    return lambda request: HttpResponseNotFound() if "heidi-tips" in request.path else respond(request)


MIDDLEWARE.insert(0, f"{__name__}.without_tips")

# At start-up the server would try whatever listens on Redis's usual port.
for queue in RQ_QUEUES:
    RQ_QUEUES[queue] = {"UNIX_SOCKET_PATH": f"{BASE_DATA_DIR}/no-redis", "DB": 0}

# An annotator who saves during an import waits for it, and does not get "database is locked".
DATABASES["default"]["OPTIONS"] |= {"timeout": 60, "transaction_mode": "IMMEDIATE"}
# A removed item's text must not linger in the database's free pages.
DATABASES["default"]["OPTIONS"]["init_command"] = "PRAGMA secure_delete = ON"

# Creating the database builds Django's models again for each migration. With Python's usual threshold, the
# search for garbage among them would take over a third of the first start.
gc.set_threshold(50_000)
