"""What both networks share. Needs only torch, numpy and safetensors."""
