"""Images, samplers and formatted buffers: their descriptors, and the texture unit that reads them."""
