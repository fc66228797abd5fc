"""The pcc-ensemble command."""
