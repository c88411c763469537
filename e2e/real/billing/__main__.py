"""python -m billing PORT USER PASSWORD makes db.sqlite3 in the current folder, and serves it."""

import secrets
import sys

import django
from django.apps import apps
from django.conf import settings
from django.core.management import call_command

port, user, password = sys.argv[1:]
settings.configure(
    SECRET_KEY=secrets.token_hex(),
    ALLOWED_HOSTS=["127.0.0.1"],
    ROOT_URLCONF="billing.urls",
    STATIC_URL="/static/",
    DEFAULT_AUTO_FIELD="django.db.models.AutoField",
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": "db.sqlite3"}},
    INSTALLED_APPS=[
        *(
            f"django.contrib.{name}"
            for name in ("admin", "auth", "contenttypes", "sessions", "messages", "staticfiles")
        ),
        "billing",
    ],
    MIDDLEWARE=[
        "django.contrib.sessions.middleware.SessionMiddleware",
        "django.middleware.common.CommonMiddleware",
        "django.middleware.csrf.CsrfViewMiddleware",
        "django.contrib.auth.middleware.AuthenticationMiddleware",
        "django.contrib.messages.middleware.MessageMiddleware",
    ],
    TEMPLATES=[
        {
            "BACKEND": "django.template.backends.django.DjangoTemplates",
            "APP_DIRS": True,
            "OPTIONS": {
                "context_processors": [
                    "django.template.context_processors.request",
                    "django.contrib.auth.context_processors.auth",
                    "django.contrib.messages.context_processors.messages",
                ]
            },
        }
    ],
)
django.setup()
call_command("migrate", run_syncdb=True)

users = apps.get_model("auth.User").objects
users.create_superuser(user, password=password)
users.create_user("alice").groups.create(name="Sales")
for name in ("Acme", "Globex"):
    invoice = apps.get_model("billing.Customer").objects.create(name=name).invoice_set.create(status="open")
    invoice.line_set.create(item="Paper", quantity=10)

call_command("runserver", f"127.0.0.1:{port}", "--noreload", "--insecure")
