"""The command `sgdcurves advise`: its flags, then the table, the advice and the output."""
