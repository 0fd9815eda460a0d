<li><a href="{{ url('/products', $product->id) }}">{{ $product->name }}</a> {{ number_format($product->price, 2) }}</li>
