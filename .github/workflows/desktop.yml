name: Self-tests in desktop Slicer

on: [push, pull_request, workflow_dispatch]

jobs:
  self-tests:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - name: Install Slicer
        run: |
          sudo apt-get update
          sudo apt-get install --yes xvfb libglu1-mesa libpulse-mainloop-glib0 libnss3 libasound2t64 qt5dxcb-plugin libsm6
          mkdir "$RUNNER_TEMP/slicer"
          curl --fail --location "https://download.slicer.org/download?os=linux&stability=release" |
            tar --extract --gzip --strip-components=1 --directory "$RUNNER_TEMP/slicer"
      - name: Run both self-tests
        # In testing mode, Slicer consents to the first-use installation, so that is tested too.
        run: >
          xvfb-run --auto-servernum "$RUNNER_TEMP/slicer/Slicer" --testing --no-splash
          --additional-module-paths "$PWD/SynthCBCT" "$PWD/CephLandmarks"
          --python-code "[(slicer.util.selectModule(name), slicer.selfTests[name]()) for name in ('SynthCBCT', 'CephLandmarks')]"
