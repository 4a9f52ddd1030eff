"""A tuberculosis screening desk for clinics with no network."""

__version__ = "0.3.0"
