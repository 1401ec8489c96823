"""These modules describe a platform's records and runs, who owns a record, and how a run's rows are queried."""
