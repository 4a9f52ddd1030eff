; Installs for one user, without administrator's rights. packaging/build.py defines APP, TARGET, VERSION and LICENCE.
; The workspace is $LOCALAPPDATA\tbdesk, and is never touched.
!include MUI2.nsh
!define KEY "Software\Microsoft\Windows\CurrentVersion\Uninstall\tbdesk"

Unicode true
Name "tbdesk ${VERSION}"
OutFile "${TARGET}"
InstallDir "$LOCALAPPDATA\Programs\tbdesk"
RequestExecutionLevel user
SetCompressor lzma

!define MUI_FINISHPAGE_RUN "$INSTDIR\tbdesk-window.exe"
!insertmacro MUI_PAGE_LICENSE "${LICENCE}"
!insertmacro MUI_PAGE_INSTFILES
!insertmacro MUI_PAGE_FINISH
!insertmacro MUI_UNPAGE_CONFIRM
!insertmacro MUI_UNPAGE_INSTFILES
!insertmacro MUI_LANGUAGE English

!macro RemoveProgram
    ClearErrors
    Delete "$INSTDIR\tbdesk-window.exe"
    Delete "$INSTDIR\tbdesk.exe"
    IfErrors 0 +3
        MessageBox MB_ICONSTOP "Close tbdesk, and try again." /SD IDOK
        Abort
    RMDir /r "$INSTDIR\_internal"
    RMDir /r "$INSTDIR\manual"
    Delete "$INSTDIR\LICENSE.txt"
    Delete "$INSTDIR\THIRD-PARTY-LICENCES.txt"
!macroend

Section
    !insertmacro RemoveProgram
    SetOutPath "$INSTDIR"
    File /r "${APP}\*"
    WriteUninstaller "$INSTDIR\uninstall.exe"
    CreateShortcut "$SMPROGRAMS\tbdesk.lnk" "$INSTDIR\tbdesk-window.exe"
    WriteRegStr HKCU "${KEY}" DisplayName "tbdesk"
    WriteRegStr HKCU "${KEY}" DisplayVersion "${VERSION}"
    WriteRegStr HKCU "${KEY}" DisplayIcon "$INSTDIR\tbdesk-window.exe"
    WriteRegStr HKCU "${KEY}" UninstallString '"$INSTDIR\uninstall.exe"'
SectionEnd

Section Uninstall
    !insertmacro RemoveProgram
    Delete "$INSTDIR\uninstall.exe"
    RMDir "$INSTDIR"
    Delete "$SMPROGRAMS\tbdesk.lnk"
    DeleteRegKey HKCU "${KEY}"
SectionEnd
