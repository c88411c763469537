from django.db import models


class Customer(models.Model):
    name = models.CharField(max_length=80)
    credit_limit = models.IntegerField(default=0)

    def __str__(self) -> str:
        return str(self.name)


class Invoice(models.Model):
    customer = models.ForeignKey(Customer, models.CASCADE)
    status = models.CharField(max_length=8, choices=[(name, name) for name in ("open", "disputed", "void")])
    note = models.TextField(blank=True)

    def __str__(self) -> str:
        return f"Invoice {self.pk}"


class Line(models.Model):
    invoice = models.ForeignKey(Invoice, models.CASCADE)
    item = models.CharField(max_length=80)
    quantity = models.IntegerField()
