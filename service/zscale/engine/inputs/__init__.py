"""From a source's batches to checked samples: columns, axes, masks, groups and weights."""
