name: Windows installer

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  installer:
    runs-on: windows-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Install NSIS
        run: |
          choco install nsis --yes --no-progress
          Add-Content $env:GITHUB_PATH "${env:ProgramFiles(x86)}\NSIS"
      - name: Install tbdesk
        run: python -m pip install --constraint packaging/constraints.txt --editable ".[train]" pyinstaller
      - name: Build
        run: python packaging/build.py
      - name: Install it, and run the self-test
        run: |
          Start-Process (Get-Item dist/*-setup.exe).FullName -ArgumentList /S -Wait
          & "$env:LOCALAPPDATA\Programs\tbdesk\tbdesk.exe" selftest
      - uses: actions/upload-artifact@v4
        with:
          name: tbdesk-windows
          path: dist/*-setup.exe*
