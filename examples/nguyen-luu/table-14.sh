#!/usr/bin/env bash
# Other distances between the teacher's states and the student's.
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

run en2zh sinkhorn --sweep kd-distance=mean-cosine,mean-mse,max-cosine,max-mse,sinkhorn "$@"
published "Table 14"
