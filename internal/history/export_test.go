package history

// SetOvertake lowers how many messages may overtake one in NATS, so that a small stream is not read whole.
func (h *History) SetOvertake(messages int) {
	store := h.store.(natsStore)
	store.overtake = messages
	h.store = store
}
