"""Methods as short lists of steps, which run stock fairseq commands."""
