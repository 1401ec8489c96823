"""EvalDataset and EvalConnection: the entries of the built-in platform's catalog, as a namespace declares them."""
