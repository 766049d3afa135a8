"""Images for the components that name a `target_image`."""
