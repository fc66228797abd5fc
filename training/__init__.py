"""Makes the weights. Installs as pcc_ensemble_ros.training."""
