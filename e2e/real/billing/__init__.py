"""A small Django project for test_django.py. All its pages are those of Django's admin."""
