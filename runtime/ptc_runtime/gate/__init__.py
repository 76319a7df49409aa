"""The one path of every call: validate, check permission, run under a timeout, record."""
