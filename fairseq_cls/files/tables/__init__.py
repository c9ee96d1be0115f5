"""Users' tables, in any format: read as a stream of records, and copied with one more column."""
