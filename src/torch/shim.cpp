// What tch lacks: an autograd node whose backward is written in Rust, and the current CUDA stream.
// shim.rs describes each function.
#include <ATen/ops/from_blob.h>
#include <c10/core/impl/VirtualGuardImpl.h>
#include <torch/csrc/autograd/custom_function.h>

#include <cstring>
#include <memory>
#include <vector>

using at::Tensor;
using torch::autograd::AutogradContext;
using torch::autograd::variable_list;

using BackwardFn = char* (*)(void* op, const Tensor* const* inputs, const bool* wanted, Tensor** results,
                             size_t input_count, const Tensor* const* grads, size_t grad_count);

extern "C" char* ferro3d_message(const char* text, size_t len) {
    char* message = new char[len + 1]();
    std::memcpy(message, text, len);
    return message;
}

extern "C" void ferro3d_free_message(char* message) { delete[] message; }

namespace ferro3d {

// Runs `action`, and returns null or the message of what it threw, since no exception may unwind into Rust.
template <class Action>
char* catch_all(Action action) {
    const auto copy = [](const char* text) { return ferro3d_message(text, std::strlen(text)); };
    try {
        action();
        return nullptr;
    } catch (const c10::Error& error) {
        return copy(error.what_without_backtrace());
    } catch (const std::exception& error) {
        return copy(error.what());
    } catch (...) {
        return copy("unknown C++ exception");
    }
}

// A boxed Rust op with the function that frees it, and its backward pass.
struct RustOp {
    std::unique_ptr<void, void (*)(void*)> op;
    BackwardFn backward;
};

// What `Op::forward` returns, and what it saves for the backward pass.
struct Results {
    variable_list outputs;
    variable_list saved;
};

variable_list tensors_at(const Tensor* const* pointers, size_t count) {
    variable_list tensors;
    for (size_t index = 0; index < count; index++) tensors.push_back(*pointers[index]);
    return tensors;
}

std::vector<const Tensor*> pointers_to(const variable_list& tensors) {
    std::vector<const Tensor*> pointers;
    for (const Tensor& tensor : tensors) pointers.push_back(tensor.defined() ? &tensor : nullptr);
    return pointers;
}

// The autograd node. It derives from Function and not from Node, because libtorch 2.11 and 2.15 own nodes
// differently.
struct Op : torch::autograd::Function<Op> {
    // Rust has computed the outputs already.
    static variable_list forward(AutogradContext* context, at::TensorList, Results* results) {
        context->set_materialize_grads(false);
        context->save_for_backward(results->saved);
        return results->outputs;
    }

    static variable_list backward(AutogradContext* context, variable_list grads) {
        // Otherwise second derivatives would silently be zero.
        TORCH_CHECK(!at::GradMode::is_enabled(), "ferro3d ops have no double backward, so create_graph must be false");
        // This fails if an input was edited in place since the forward pass.
        variable_list inputs = context->get_saved_variables();
        const Tensor holder = inputs.back();
        inputs.pop_back();
        const auto* rust = static_cast<const RustOp*>(holder.const_data_ptr());

        const auto wanted = std::make_unique<bool[]>(inputs.size());
        for (size_t index = 0; index < inputs.size(); index++) wanted[index] = context->needs_input_grad(index);
        std::vector<Tensor*> owned(inputs.size(), nullptr);
        const std::unique_ptr<char[]> error(rust->backward(rust->op.get(), pointers_to(inputs).data(), wanted.get(),
                                                           owned.data(), inputs.size(), pointers_to(grads).data(),
                                                           grads.size()));
        variable_list results;
        for (Tensor* tensor : owned) {
            results.push_back(tensor ? std::move(*tensor) : Tensor());
            delete tensor;
        }
        TORCH_CHECK(!error, error.get());
        results.emplace_back();  // for the Results* argument
        return results;
    }
};

}  // namespace ferro3d

extern "C" char* ferro3d_attach(const Tensor* const* inputs, size_t input_count, const Tensor* const* outputs,
                                Tensor** attached, size_t output_count, void* op, BackwardFn backward,
                                void (*release)(void*)) {
    using namespace ferro3d;
    std::unique_ptr<void, void (*)(void*)> owned_op(op, release);
    return catch_all([&] {
        const auto rust = std::make_shared<RustOp>(RustOp{std::move(owned_op), backward});
        const variable_list arguments = tensors_at(inputs, input_count);
        Results results{tensors_at(outputs, output_count), arguments};
        // A saved tensor owns the op, so that libtorch frees the op when it frees the saved inputs.
        results.saved.push_back(at::from_blob(rust.get(), {1}, [rust](void*) {}, at::kByte));
        variable_list tracked = Op::apply(at::TensorList(arguments), &results);
        for (size_t index = 0; index < output_count; index++) attached[index] = new Tensor(std::move(tracked[index]));
    });
}

// This needs neither CUDA's headers nor libtorch's CUDA library at link time.
extern "C" char* ferro3d_current_stream(int device, void** stream) {
    return ferro3d::catch_all([&] {
        const c10::impl::VirtualGuardImpl cuda(c10::kCUDA);
        *stream = cuda.getStream(c10::Device(c10::kCUDA, static_cast<c10::DeviceIndex>(device))).native_handle();
    });
}
