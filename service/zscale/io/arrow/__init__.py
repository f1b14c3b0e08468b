"""Arrow record batches, and the Arrow and Parquet files that hold them."""
