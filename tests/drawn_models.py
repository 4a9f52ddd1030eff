from tbdesk.selftest.drawn_models import fitted_to_drawings  # noqa: F401
