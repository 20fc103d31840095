"""One scorer for each way of modelling a stream. `monitor.pipeline` chooses among them."""
