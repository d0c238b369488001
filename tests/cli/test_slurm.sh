#!/bin/bash
# Runs the Slurm example, given as $1, with stand-ins for srun and scontrol. $SUNDER is the program.
set -euo pipefail
job=$1
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

# One task, which gets the signal that the script asks for as soon as it has written a checkpoint.
cat >srun <<'END'
#!/bin/bash
while [[ $1 == --* ]]; do shift; done
"$@" &
task=$!
if [[ -v TIME_RUNS_OUT ]]; then
    while kill -0 $task && ! compgen -G "the run/checkpoints/step-*[0-9]" >/dev/null; do sleep 0.02; done
    kill -s "$TIME_RUNS_OUT" $task
fi
wait $task
END
cat >scontrol <<'END'
#!/bin/bash
echo "$*" >>requests
exit "${REFUSAL:-0}"
END
chmod +x srun scontrol
export PATH=$scratch:$PATH SLURM_JOB_ID=42 OMP_NUM_THREADS=1
signal=$(sed -n 's/^#SBATCH --signal=\([A-Z0-9]*\)@.*/\1/p' "$job")

cat >experiment <<'END'
trainer { mini_batch_size: 2 }
optimizer { sgd { learn_rate: 0.01 } }
data_reader { reader { name: "synthetic" role: "train" num_samples: 1000000 synth_dimensions: "2" } }
model {
  num_epochs: 1000000
  layer { name: "x" input { data_field: "samples" } }
  layer { name: "fit" parents: "x" fully_connected { num_neurons: 1 } }
  layer { name: "loss" parents: "fit" l2_norm2 {} }
  objective_function { layer_term { layer: "loss" } }
}
END

# expect STATUS REQUESTS ARGUMENT...
expect() {
    local status=0
    : >requests
    bash "$job" "${@:3}" >output 2>&1 || status=$?
    if [[ $status != "$1" || $(<requests) != "$2" ]]; then
        echo "${*:3}: exit $status and requests '$(<requests)', not $1 and '$2'"
        cat output
        exit 1
    fi
}

steps() {
    grep -c '"event": *"step"' "the run/metrics.jsonl"
}

expect 2 "" "the run"
expect 2 "" "the run" absent
TIME_RUNS_OUT=$signal expect 75 "requeue 42" "the run" experiment
last=$(($(steps) + 3))
expect 0 "" "the run" experiment --max_steps=$last
[[ $(steps) == "$last" ]]
rm -r "the run"
TIME_RUNS_OUT=$signal REFUSAL=1 expect 1 "requeue 42" "the run" experiment
