#!/bin/sh
# Asks the vision model about the demo's two invoices. With DEMO_VLM_CHECK_ANSWERS=true it must be right.
set -eu
STATELOCK_ARTIFACT_DIR=$(mktemp -d)
export STATELOCK_ARTIFACT_DIR
# The demo runs the invoice that does not match first.
right=false
sessions=$(statelock demo | sed -n 's/^ *Evidence *//p')
[ -n "$sessions" ]
for session in $sessions; do
  set -- "$session"/action-*/screenshot.jpg
  passed=true
  answer=$(statelock perception-check "$1" -i "The bank deposit equals the ERP invoice." -x deposit=string -x invoice=string) || passed=false
  echo "The right answer is $right. The model's: $answer"
  case $answer in *'"passed"'*) ;; *) exit 1 ;; esac
  [ "${DEMO_VLM_CHECK_ANSWERS:-}" != true ] || [ $passed = $right ] || exit 1
  right=true
done
