"""Shell commands: parsing them, confining them, running them."""
