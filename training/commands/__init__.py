"""The subcommands of pcc-ensemble-train."""
