"""What describes a site: its pixels, or a pretrained network's features."""
