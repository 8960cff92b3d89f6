"""The Linux backend: AT-SPI over D-Bus."""
