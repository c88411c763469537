"""Django's parsing. Run by the system's Python, which has Debian's Django."""

import json
import sys
from contextlib import suppress
from wsgiref.simple_server import make_server

from django.conf import settings
from django.core.wsgi import get_wsgi_application
from django.http import HttpRequest, JsonResponse
from django.urls import re_path


def pay(request: HttpRequest) -> JsonResponse:
    document = None
    with suppress(ValueError):
        document = json.loads(request.body)
    files = {name: {"filename": file.name, "type": file.content_type} for name, file in request.FILES.items()}
    read = {"query": [request.GET.dict()], "form": [request.POST.dict() | files], "json": [document]}
    return JsonResponse({"method": request.method, **read})


urlpatterns = [re_path(r"^pay/?$", pay)]

settings.configure(ROOT_URLCONF=__name__, ALLOWED_HOSTS=["127.0.0.1"], SECRET_KEY="unused")
server = make_server("127.0.0.1", 0, get_wsgi_application())
print(f"http://127.0.0.1:{server.server_port}", file=sys.stderr, flush=True)
server.serve_forever()
