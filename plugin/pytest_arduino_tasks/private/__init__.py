"""Every private name of another package that the plugin uses, in one module for each package."""

import importlib.metadata


def unsupported(feature: str, package: str, working: str) -> str:
    """The line for a feature that has to stop, because a name that it needs is gone."""
    installed = importlib.metadata.version(package)
    return f"{feature} cannot work with {package} {installed}. It works with {package} {working}."
