"""Views of what a port holds. Modules that draw plots are imported when first shown."""
