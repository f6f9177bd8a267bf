// Compiles HLSL as wgpu does, with one of Microsoft's compilers. It runs under Wine.
//
// usage: directx.exe fxc|dxc LIBRARY < lines of "ENTRY PROFILE FILE"
// It prints "PASS FILE" or "FAIL FILE" for each, and after a failure the compiler's message.
#include <d3dcompiler.h>
#include <windows.h>

#include <fstream>
#include <iostream>
#include <sstream>
#include <string>

namespace {

// The parts of dxcapi.h that are used, since MinGW has no such header.
struct DxcBuffer {
    const void* data;
    SIZE_T size;
    UINT encoding;
};

struct DxcResult : IUnknown {
    virtual HRESULT STDMETHODCALLTYPE GetStatus(HRESULT*) = 0;
    virtual HRESULT STDMETHODCALLTYPE GetResult(ID3DBlob**) = 0;
    virtual HRESULT STDMETHODCALLTYPE GetErrorBuffer(ID3DBlob**) = 0;
};

struct DxcCompiler : IUnknown {
    virtual HRESULT STDMETHODCALLTYPE Compile(const DxcBuffer*, LPCWSTR*, UINT32, IUnknown*, REFIID, void**) = 0;
};

const GUID COMPILER_CLASS = {0x73e22d93, 0xe6ce, 0x47f3, {0xb5, 0xbf, 0xf0, 0x66, 0x4f, 0x39, 0xc1, 0xb0}};
const GUID COMPILER_3 = {0x228b4687, 0x5a6a, 0x4730, {0x90, 0x0c, 0x97, 0x02, 0xb2, 0x20, 0x3f, 0x54}};
const GUID RESULT = {0x58346cda, 0xdde7, 0x4497, {0x94, 0x61, 0x6f, 0x87, 0xaf, 0x5e, 0x06, 0x59}};

struct Job {
    std::string entry, profile, source;
};

std::string text_of(ID3DBlob* blob) {
    if (!blob) return "no message";
    return std::string(static_cast<char*>(blob->GetBufferPointer()), blob->GetBufferSize()).c_str();
}

template <class Function>
Function find(HMODULE library, const char* name) {
    return reinterpret_cast<Function>(reinterpret_cast<void*>(GetProcAddress(library, name)));
}

// Each compiler gives its message if it refuses the shader, and otherwise nothing.
std::string fxc(HMODULE library, const Job& job) {
    ID3DBlob *code = nullptr, *errors = nullptr;
    const HRESULT status = find<pD3DCompile>(library, "D3DCompile")(
        job.source.data(), job.source.size(), "shader", nullptr, nullptr, job.entry.c_str(), job.profile.c_str(),
        D3DCOMPILE_ENABLE_STRICTNESS, 0, &code, &errors);
    return FAILED(status) ? "refused: " + text_of(errors) : "";
}

std::string dxc(HMODULE library, const Job& job) {
    using Create = HRESULT(WINAPI*)(REFCLSID, REFIID, void**);
    DxcCompiler* compiler;
    if (FAILED(find<Create>(library, "DxcCreateInstance")(COMPILER_CLASS, COMPILER_3, reinterpret_cast<void**>(&compiler)))) {
        return "DXC did not start";
    }
    const std::wstring entry(job.entry.begin(), job.entry.end()), profile(job.profile.begin(), job.profile.end());
    LPCWSTR arguments[] = {L"-E", entry.c_str(), L"-T", profile.c_str(), L"-HV", L"2018", L"-no-warnings", L"-Ges"};
    const DxcBuffer source = {job.source.data(), job.source.size(), CP_UTF8};
    DxcResult* result;
    if (FAILED(compiler->Compile(&source, arguments, std::size(arguments), nullptr, RESULT, reinterpret_cast<void**>(&result)))) {
        return "DXC did not run";
    }
    HRESULT status;
    ID3DBlob* errors = nullptr;
    result->GetStatus(&status);
    result->GetErrorBuffer(&errors);
    const std::string message = FAILED(status) ? "refused: " + text_of(errors) : "";
    result->Release();
    compiler->Release();
    return message;
}

}  // namespace

int main(int count, char** arguments) {
    const HMODULE library = count == 3 ? LoadLibraryA(arguments[2]) : nullptr;
    if (!library) return std::cerr << "usage: directx.exe fxc|dxc LIBRARY\n", 2;
    const auto compile = std::string(arguments[1]) == "fxc" ? fxc : dxc;
    Job job;
    for (std::string file; std::getline(std::cin >> job.entry >> job.profile >> std::ws, file);) {
        std::ostringstream source;
        source << std::ifstream(file, std::ios::binary).rdbuf();
        job.source = source.str();
        const std::string message = compile(library, job);
        std::cout << (message.empty() ? "PASS " : "FAIL ") << file << '\n' << message << std::endl;
    }
}
