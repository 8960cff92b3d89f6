"""The Linux desktop: AT-SPI for the accessibility tree, and X11 or Wayland for the screen."""
