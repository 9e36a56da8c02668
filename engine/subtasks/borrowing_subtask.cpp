#include <millrace/engine/subtasks/borrowing_subtask.hpp>

namespace millrace::detail {

Progress BorrowingSubtask::feed() {
  if (head().had_ended()) return finish(End::complete);
  const Mail* const mail = borrower_.peek();
  if (mail == nullptr) return note_held_back(false), Progress::idle;
  Decoder in = mail->body();
  const auto loan = decode<Loan>(in);
  if (loan.end != End::open) return finish(loan.end);
  if (loan.is_barrier) {
    if (!is_barrier_raised()) return Progress::idle;
    borrower_.pop();
    return pass_barrier();
  }
  const bool is_held_back = !has_room();
  note_held_back(is_held_back);
  if (is_held_back) return Progress::idle;
  head().borrow(in);
  borrower_.ask(run_turn(loan.turn, loan.records, [this] { head().emit(); }));
  borrower_.pop();
  return Progress::worked;
}

}  // namespace millrace::detail
