from django.contrib import admin
from django.db.models import QuerySet
from django.urls import path

from .models import Customer, Invoice, Line


class Lines(admin.TabularInline):
    model = Line
    extra = 0


@admin.action(description="Void the selected invoices")
def void(_admin: object, _request: object, invoices: QuerySet) -> None:
    invoices.update(status="void")


admin.site.register(Customer, list_display=["name", "credit_limit"], list_editable=["credit_limit"])
admin.site.register(
    Invoice,
    inlines=[Lines],
    actions=[void],
    readonly_fields=["customer"],
    search_fields=["customer__name"],
    list_filter=["status"],
)

urlpatterns = [path("admin/", admin.site.urls)]
